"""What a model remembers: its sentences, their indexes, retrieval and corrections. numpy alone."""
