"""RPFeaNet: progressive prompts from frozen encoders, fused by scans and decoded by frequency."""
