"""FBNet: frequency-based enhancement with bidirectional guided fusion."""
