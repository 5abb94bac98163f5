"""From text to entities: cut, encode, read the memory, decode, give evidence. numpy alone."""
