"""The names that `--input_format` takes."""

OBJECT_FORMATS = ("records", "cluener", "tokens", "doccano", "doccano-utf16", "label-studio")
INPUT_FORMATS = (*OBJECT_FORMATS, "conll", "weibo", "brat", "text", "names")
