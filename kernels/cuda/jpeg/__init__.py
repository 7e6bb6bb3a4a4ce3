"""JPEG encoding and decoding in Triton."""
