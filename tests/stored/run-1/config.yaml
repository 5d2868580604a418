method: frozen
encoder: tiny
seed: 1
closed_set: false
no_relation:
- no_relation
- NA
- Other
- none
no_relation_share: null
threshold: null
max_candidates: null
rounds: 1
max_tokens: 256
precision: auto
teacher:
  steps: 5
student:
  pool_epochs: 1
  max_pool_steps: 2000
  seed_epochs: 1
  batch_size: 32
  learning_rate: 3.0e-05
  linear_decay: true
  frozen_share: 0.5
  negative_loss: true
paper:
  pool_epochs: 20
  max_pool_steps: null
  seed_epochs: 20
  batch_size: 32
  learning_rate: 0.01
  linear_decay: false
  frozen_share: 0.0
  hidden_layer: true
corpus:
  sample: 6000
  block_rows: 8192
  max_bad_share: 0.01
  max_student_rows: 1000000
distant:
  training: at_least_one
  max_rows: 10000
extract:
  language: en
  lines: false
  text_column: text
  ignore_case: false
  types: {}
  type_pairs: []
  max_pairs: 200
  symmetric: []
  min_confidence: 0.0
  evidence: 5
crowd:
  instruction_share: 0.1
  quiz_share: 0.1
  random_share: 0.1
  order: doubt
  examples: 2
  questions: 10
  pass_mark: 0.7
  attempts: 3
  check_share: 0.05
  votes: 5
  stop_early: true
  threshold: 0.7
cluster:
  ray: false
  address: null
  gpu: null
  workers: null
  actors: null
tracking:
  experiment: ray-relex
