# Over any preset when there is no DATA. The scenes bring their own boxes, and need no pretrained model.
all:
  data:
    regions: {encoders: [pixels], grid: 0, encoder_side: 128}
    text: {vectors: spelling}

captioner:
  data:
    text: {max_words: 24}

studies:
  ablations: {cnn: pixels}
  oracle-vqa: {teacher: ""}
