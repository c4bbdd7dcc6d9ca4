"""Pretrained models from Hugging Face: pinning, loading, and embedding with them."""
