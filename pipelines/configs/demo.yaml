# Over the default preset on the built-in scenes, which are simple enough for narrow networks and no dropout.
all:
  data: {batch_size: 64}
pretrain:
  model: {hidden: 96, word: 32, dropout: 0.0, feature_dropout: 0.0, label_smoothing: 0.0, lr: 6.0e-3, meteor: false}
  trainer: {max_epochs: 18}
adversarial:
  model: {lr: 3.0e-4, label_smoothing: 0.0, discriminator_hidden: 32, discriminator_word: 16, meteor: false}
  trainer: {max_epochs: 3}
vqa:
  model: {hidden: 96, dropout: 0.0, members: 1, lr: 4.0e-3, wups: false}
  data: {real_epochs: 3}
  trainer: {max_epochs: 16}
captioner:
  model: {hidden: 96, word: 32, dropout: 0.0, feature_dropout: 0.0, label_smoothing: 0.0, lr: 6.0e-3, meteor: false}
  data: {batch_size: 16}
  trainer: {max_epochs: 20}
paper:
  model: {hidden: 64, dropout: 0.0}
  data: {warm_epochs: 2}
  trainer: {max_epochs: 6}

roles:
  continued:
    model: {lr: 1.0e-3}
  hint-noise-adversarial: # the paper's gamma, epsilon and tau, and time for them to act
    model: {lr: 1.0e-3, rl_weight: 0.9, discriminator_weight: 0.5, hint_temperature: 0.3}
    trainer: {max_epochs: 10}
  augment-vqa-pretrain: &few_pairs
    data: {batch_size: 24}
  augment-vqa-labels: &few_labels
    <<: *few_pairs
    trainer: {max_epochs: 24}
  augment-vqa-answers: &many_pairs
    trainer: {max_epochs: 12}
  augment-vqa-images: *many_pairs
  zeroshot-pretrain: *many_pairs
  oracle-vqa-labels: *few_labels
  active-vqa:
    <<: *few_pairs
    trainer: {max_epochs: 16}

studies:
  augment-vqa:
    seeds: [0, 1]
    proposals: 6
    answers: {samples: 4, per_answer: 2, own_share: 1.0}
    images: {samples: 2, per_answer: 2, max_rank: 1, own_share: 1.0}
  zeroshot: {seeds: [0, 1]}
  oracle-vqa: {seeds: [0, 1], fractions: [0.2], skip: [self]}
  active: {seeds: [0, 1], start: 0.1, fractions: [0.3], rounds: 1}
