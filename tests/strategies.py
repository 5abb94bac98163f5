from hypothesis import strategies as st

from amn_ner.text.records import Record, Span

TYPES = ["LOC", "人名", "geo-city"]
AWKWARD = '西安去了ab1#"\\ \u3000\u200b\u2028\r\n。！”《》İ𠮷🎉'


@st.composite
def records(draw, alphabet=AWKWARD, max_size=40, longest=8, overlapping=False):
    text = draw(st.text(alphabet, min_size=1, max_size=max_size))
    places = st.tuples(st.integers(0, len(text) - 1), st.integers(1, longest), st.sampled_from(TYPES))
    spans = []
    for start, length, label in draw(st.lists(places, max_size=6)):
        span = Span(start, min(start + length, len(text)), label)
        if overlapping or not any(map(span.overlaps, spans)):
            spans.append(span)
    return Record(text, tuple(spans))
