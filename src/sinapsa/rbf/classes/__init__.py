"""Networks whose outputs are logits, tuned and fitted under the softmax likelihood."""
