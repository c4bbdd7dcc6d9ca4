"""A pretrained model, fine-tuned as a classifier of text or of pictures."""
