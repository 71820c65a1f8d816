"""The built-in feature maps, and the unentangled form of any map."""
