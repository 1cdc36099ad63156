# Under every preset. `all` reaches each stage; `networks` adapts the vqa stage to the chosen network;
# `roles` adapt a stage to one use of it; `sizes` apply by the number of training pairs.
all:
  seed_everything: 0

networks:
  resnet-gru:
    data:
      regions: {detector: none, grid: 0, encoders: [timm/resnet18.tv_in1k]}
  resnet-gru-tuned:
    data:
      regions: {detector: none, grid: 0, encoders: [pixels]}
  no-image:
    data: {blind: true}

roles:
  augment-vqa-vqa: &quick_scoring
    model: {wups: false}
  zeroshot-vqa: *quick_scoring
  hint-noise-pretrain: &no_java
    model: {meteor: false}
  hint-noise-adversarial: *no_java

studies:
  augment-vqa: {seeds: [0, 1, 2], models: [default], fractions: [0.3]}
  zeroshot: {seeds: [0, 1, 2], models: [default]}
  hint-noise: {seeds: [0, 1, 2], noises: [0, 0.25, 0.5]}
