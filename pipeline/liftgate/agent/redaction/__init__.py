"""Taking credentials, cards and contacts out of text, for shadows and transcripts."""
