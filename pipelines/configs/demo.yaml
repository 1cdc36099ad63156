# Over the default preset on the built-in scenes, which are simple enough for narrow networks.
all:
  data: {batch_size: 32}
pretrain:
  model: {hidden: 64, word: 32, dropout: 0.1, feature_dropout: 0.1, lr: 1.0e-2, meteor: false}
  trainer: {max_epochs: 10}
adversarial:
  model: {lr: 1.0e-3, discriminator_hidden: 32, discriminator_word: 16, meteor: false}
  trainer: {max_epochs: 3}
vqa:
  model: {hidden: 64, dropout: 0.1, members: 1, lr: 1.0e-2, wups: false}
  data: {real_epochs: 3}
  trainer: {max_epochs: 10}
studies:
  augment-vqa: {seeds: [0, 1]}
  zeroshot: {seeds: [0, 1]}
