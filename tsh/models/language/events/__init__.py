"""The event reader: a language model that spends its tokens on events, and not on time."""
