title: FBNet's encoder (Table 9 of its paper)
recipe: fbnet-paper
metrics: [dice, iou, accuracy, mae]
variants:
  PVT-v2-B2: {settings: {encoder: pvt_v2_b2.in1k}}
  PVT-v2-B4: {settings: {encoder: pvt_v2_b4.in1k}}
  PVT-v2-B0: {settings: {encoder: pvt_v2_b0.in1k}}
  ResNet-50: {settings: {encoder: resnet50.a1_in1k}}
  # The paper lists a "ResNet30", which is not a published depth.
  ResNet-34: {settings: {encoder: resnet34.a1_in1k}}
