"""The exported model folder: writing and reading it, its adapters and checksums, and its forms for other engines."""
