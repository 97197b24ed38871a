"""Records, sentences and the tokenizer."""
