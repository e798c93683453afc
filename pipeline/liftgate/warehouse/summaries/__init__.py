"""The short queries by which Python summarises the built models. Their answers are kept in the working database."""
