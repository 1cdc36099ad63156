"""Boxes, labels and features of image regions."""
