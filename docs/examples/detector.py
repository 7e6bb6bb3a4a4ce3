"""Train torchvision's FCOS on a COCO export, score it on the export's validation set, and save it.

python docs/examples/detector.py EXPORT WEIGHTS.pt
"""

import argparse
from pathlib import Path

import torch
from huggingface_hub import hf_hub_download
from pycocotools.cocoeval import COCOeval
from safetensors.torch import load_file
from torch.utils.data import DataLoader, RandomSampler
from torchvision.datasets import CocoDetection
from torchvision.models import resnet18
from torchvision.models.detection.anchor_utils import AnchorGenerator
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.fcos import FCOS, FCOSHead
from torchvision.ops import FrozenBatchNorm2d, box_convert
from torchvision.transforms.functional import to_tensor

BATCH = 8
CHANNELS = 96
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


def make_model(classes: int, size: int) -> FCOS:
    """On ImageNet's ResNet-18. It scales each image's longer side to `size`."""
    body = resnet18(norm_layer=FrozenBatchNorm2d)
    body.load_state_dict(load_file(hf_hub_download("timm/resnet18.a1_in1k", "model.safetensors")))
    body.conv1.requires_grad_(False)
    body.layer1.requires_grad_(False)
    backbone = BackboneWithFPN(body, {"layer3": "0", "layer4": "1"}, [256, 512], CHANNELS)
    anchors = AnchorGenerator(((16,), (32,), (64,)), ((1.0,),) * 3)
    head = FCOSHead(CHANNELS, 1, classes, num_convs=2)
    torch.nn.init.constant_(head.regression_head.bbox_reg.bias, 2)  # its ReLU would die at this learning rate
    return FCOS(backbone, classes, size, size, anchor_generator=anchors, head=head, score_thresh=0.05).to(DEVICE)


def train(model: FCOS, images: CocoDetection, ids: list[int], steps: int) -> None:
    def target(objects: list[dict]) -> dict[str, torch.Tensor]:
        boxes = torch.tensor([one["bbox"] for one in objects], dtype=torch.float32).view(-1, 4)
        labels = torch.tensor([ids.index(one["category_id"]) for one in objects], dtype=torch.int64)
        return {"boxes": box_convert(boxes, "xywh", "xyxy").to(DEVICE), "labels": labels.to(DEVICE)}

    new = [*model.backbone.fpn.parameters(), *model.head.parameters()]
    optimiser = torch.optim.AdamW([{"params": model.backbone.body.parameters()}, {"params": new}])
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, [3e-4, 2e-3], total_steps=steps, pct_start=0.1)
    batches = DataLoader(images, BATCH, sampler=RandomSampler(images, num_samples=steps * BATCH), collate_fn=list)
    model.train()
    for step, batch in enumerate(batches, 1):
        losses = model([image.to(DEVICE) for image, _ in batch], [target(objects) for _, objects in batch])
        loss = sum(losses.values())
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % 50 == 0:
            print(f"step {step}: loss {loss.item():.2f}", flush=True)


@torch.no_grad()
def score(model: FCOS, images: CocoDetection, ids: list[int]) -> float:
    """COCO's box AP, out of 100."""
    model.eval()
    found = []
    for image_id, (image, _) in zip(images.ids, images, strict=True):
        (seen,) = model([image.to(DEVICE)])
        boxes = box_convert(seen["boxes"], "xyxy", "xywh").tolist()
        for box, label, confidence in zip(boxes, seen["labels"].tolist(), seen["scores"].tolist(), strict=True):
            found.append({"image_id": image_id, "category_id": ids[label], "bbox": box, "score": confidence})
    if not found:
        return 0
    result = COCOeval(images.coco, images.coco.loadRes(found), "bbox")
    result.evaluate()
    result.accumulate()
    result.summarize()
    return 100 * result.stats[0]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("export", type=Path)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--steps", type=int, default=400)
    parser.add_argument("--size", type=int, default=224)
    args = parser.parse_args()

    training, validation = (
        CocoDetection(folder / "images", folder / "instances.json", to_tensor)
        for folder in (args.export, args.export / "validation")
    )
    ids = sorted(training.coco.cats)
    torch.manual_seed(0)
    model = make_model(len(ids), args.size)
    train(model, training, ids, args.steps)
    torch.save(model.state_dict(), args.weights)
    print(f"Box AP: {score(model, validation, ids):.1f}")


if __name__ == "__main__":
    main()
