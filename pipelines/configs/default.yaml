pretrain:
  trainer: {max_epochs: 14}
adversarial:
  model: {lr: 2.0e-4}
  trainer: {max_epochs: 6}
vqa:
  trainer: {max_epochs: 10}
