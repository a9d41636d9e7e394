"""The published methods as recipes: a file for each network, over one way of training them."""
