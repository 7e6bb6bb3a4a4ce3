"""Users' files, read as cut-outs: folders, and COCO, LVIS and panoptic annotations."""
