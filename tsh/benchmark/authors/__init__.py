"""The authors' files, in and out."""
