"""One module for each family of models. Peers are imported inside the cases that use them."""
