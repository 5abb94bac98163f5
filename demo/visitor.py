"""One visitor's corrections, on top of a pipeline that all visitors share."""

from typing import Any


class Visitor:
    def __init__(self, shared: Any) -> None:
        self.tagger = shared.tagger
        self.text = ""
        self.entities: list[dict[str, Any]] = []
        self.taught: dict[tuple[str, bool], dict[str, Any]] = {}

    def tag(self, text: str) -> None:
        self.text, self.entities = text, self.tagger.tag([text], explain=True)[0]

    def correct(self, chosen: int | None, name: str, label: str | None, always: bool) -> None:
        """Give `name` that type, or none: where it overlaps the chosen entity, or else all through the text."""
        places = self._occurrences(name)
        if not places:
            raise ValueError(f"“{name}” is not in the tagged text.")
        if always and label is None:
            raise ValueError("A rule for every text needs a type.")
        if chosen is not None:
            places = [place for place in places if _overlap(place, self.entities[chosen])] or places
        if always:
            record = {"text": name, "entities": [{"start": 0, "end": len(name), "label": label}], "always": True}
            self._teach(record)
        kept = [
            {"start": one["start"], "end": one["end"], "label": one["entity_group"]}
            for one in self.entities
            if not any(_overlap(place, one) for place in places)
        ]
        added = [{**place, "label": label} for place in places if label is not None]
        self._teach({"text": self.text, "entities": sorted(kept + added, key=lambda one: one["start"])})
        self.tag(self.text)

    def _teach(self, record: dict[str, Any]) -> None:
        self.tagger = self.tagger.remember(record)
        self.taught[record["text"], "always" in record] = record

    def _occurrences(self, name: str) -> list[dict[str, Any]]:
        places, end = [], 0
        while name and (start := self.text.find(name, end)) >= 0:
            end = start + len(name)
            places.append({"start": start, "end": end})
        return places


def _overlap(left: dict[str, Any], right: dict[str, Any]) -> bool:
    return left["start"] < right["end"] and right["start"] < left["end"]
