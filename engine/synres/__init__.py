"""SynRES: densely paired images, expressions and masks for referring segmentation."""
