"""Pretrained Hugging Face models that are fine-tuned: classifiers, and language models."""

MODEL_FILE = "model.folder"
