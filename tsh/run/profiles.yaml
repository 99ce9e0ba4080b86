# A profile is the one it `extends`, with some values replaced. A SETTINGS file replaces values likewise.
# docs/run.md explains those of a run. The comments in `full` explain those of the models and the studies.

full: # the paper's settings
  dataset: capture24
  dataset_options: {}
  seed: 42
  seeds: []
  trainings: 1
  contexts: [2.56, 10, 100, 900, 3600, 7200]
  tasks: [existence, localization, counting, ordering, state_query, antecedent, comparison, multi_hop,
          anomaly_detection, anomaly_localization]
  sizes: {train: 1000, val: 150, test: 150}
  preset: paper
  difficulty: {}
  stitch: true
  # Notebook 2: the lengths at which insertions are looked for and needles are named, and the numbers of windows.
  insertion: {contexts: [2, 3, 10], naming_contexts: [2, 10, 100], train: 5000, test: 2000}
  rationales: endpoint
  # The chat model that writes rationales: whether it is sent an `image`, its `attempts` at a right answer, the `retries`
  # of a failed request, and the `threads` that ask at once. A `temperature` or `max_tokens` of null is not sent.
  endpoint: {model: gpt-4.1-mini-2025-04-14, base_url: null, image: true, temperature: 0.3, max_tokens: 600,
             attempts: 3, retries: 4, threads: 4}
  train: [flamingo, itformer, oracle, oracle-untagged]
  needs_gpu: true
  processes: null
  torchrun: []
  flamingo: &flamingo
    # The rows in a `patch`; the learned `positions`, which are stretched for more patches; the `latents` for each axis; the
    # sizes of the layers; and a `head_start` for training from nothing. Only under `models` can `architecture` change.
    encoder: {architecture: flamingo, patch: 4, positions: 180000, width: 128, depth: 6, heads: 8, head_width: 64,
              latents: 64, expansion: 4, head_start: false}
    # A Hub id, a folder with safetensors weights, or `builtin`.
    backbone: meta-llama/Llama-3.2-1B
    # The backbone is `frozen`, trained through adapters of `lora_rank` (`lora`), or wholly `tuned`.
    tuning: frozen
    train_embeddings: true # its input embeddings, whatever the tuning
    lora_rank: 16
    timeline: none
    precision: bf16 # or fp16, or fp32
    longest: 86400 # seconds; longer cells are "outside the profile's budget"
    # samples, long_samples, val_samples: the most from a cell, up to 100 s, beyond that, and for validation.
    # checks: validations and checkpoints an epoch. Training stops after `patience` of them without a gain.
    # batch, batch_seconds: the most samples and signal in a batch. A step adds up `accumulation` batches.
    # optimizer: adamw or muon. clip: the largest norm of a gradient.
    # schedule: after the share `warmup` of the steps the rate falls as `linear` or `cosine`; as `plateau`, in the last 70%.
    #   `halving` has no warm-up, and halves the rate at each check without a gain.
    # checkpointing: saves memory by computing activations twice. init: the folder of a checkpoint to start from.
    training: &training
      {samples: 1000, long_samples: 1000, val_samples: 150, epochs: 30, checks: 1, patience: 5, batch: 2,
       batch_seconds: 14400, accumulation: 1, optimizer: adamw, learning_rate: 2.0e-4, weight_decay: 0.01,
       warmup: 0.03, schedule: linear, clip: 1.0, checkpointing: true, init: null}
    # The most test samples a cell beyond 100 s, the batches as in training, and the most tokens in a reply.
    scoring: {long_samples: 150, batch: 16, batch_seconds: 28800, new_tokens: 500}
  # oracle-untagged shares these.
  oracle:
    <<: *flamingo
    timeline: tagged
  itformer:
    <<: *flamingo
    # The `fusion_` sizes are of the layers in which the `instruct_tokens` read the patches.
    encoder: {architecture: itformer, patch: 60, width: 512, depth: 4, heads: 8, fusion_width: 896, fusion_depth: 2,
              fusion_heads: 16, instruct_tokens: 25, dropout: 0.1}
    backbone: Qwen/Qwen2.5-1.5B-Instruct
    train_embeddings: false
    precision: fp16
    training: {<<: *training, epochs: 3, batch: 8, batch_seconds: 57600, learning_rate: 1.0e-5, weight_decay: 1.0e-6,
               warmup: 0.1, schedule: cosine, clip: 0.1}
  # Notebook 8: the most windows a split, as recorded or else stitched, and how each classifier differs from the
  # retrieval model of its name.
  classification:
    contexts: [2.56, 10, 60, 300, 900]
    sizes: {train: 80000, val: 15000, test: 15000}
    stitched_sizes: {train: 1000, val: 150, test: 150}
    models: [flamingo, itformer]
    flamingo:
      training: {samples: 80000, long_samples: 80000, val_samples: 15000, epochs: 50, learning_rate: 5.0e-5}
      scoring: &short_answers {long_samples: 15000, new_tokens: 12}
    itformer:
      training: {samples: 80000, long_samples: 80000, val_samples: 15000}
      scoring: *short_answers
  # Notebook 9: the presets that get a segmenter, and its `frames` a window, width and training.
  segment: [paper, hardened]
  segmenter: {frames: 256, width: 32, steps: 20000, batch: 32, learning_rate: 8.0e-3, weight_decay: 0.03}
  audit_samples: 1000 # notebook 10: a cell, for training and again for the test
  # Notebook 8: the numbers of latents with which Flamingo is trained again, at one length.
  sweep: {latents: [4, 16, 64, 256], seconds: 100}
  # Notebook 6: the lengths at which the encoders are timed; training passes only up to `training_longest`. Memory is the
  # peak of all tensors but the weights and their gradients. A length is skipped if it could fill this machine.
  cost: {contexts: [2.56, 10, 100, 300, 900, 3600, 7200], training_longest: 900}
  # Notebook 14: which `models` get an anchored version, if they are in `train` too, and how it differs. `hardened` changes
  # it for further training on that preset, and null skips that. The `ablation` is the grid of encoders and teaching. It has its
  # `arms`, their `test` samples a cell, the `changes` that they share, the further changes in `budgets` that give each
  # the same CPU time, and the Hub id of `chronos`. Both use the run's length that is nearest to its `seconds` (100).
  #
  # `terse` (false) shortens the built-in model's text, and `training.drills` (0) is the share of samples with a drill.
  # `encoder.anchoring` is null for the paper's encoder. Under it, with their defaults:
  #   anchors (true): false lets the latents look anywhere.
  #   frames (200): an even number for each window, or for each tile of `tile_seconds` (null; Flamingo alone).
  #   statistics (true): false describes a frame by `patch` raw rows from its middle.
  #   convolutions (3): layers over the patches.
  #   teaching_steps (1000), teaching_rate (0.008): of 32 samples each. With 0, it learns with the language model.
  #   aligned (true): it needs teaching, and the built-in model.
  #   tilt (0.2): the radians by which 70% of a wrist's training signals are turned, as straps sit differently.
  anchored:
    models: [flamingo, itformer]
    flamingo:
      encoder: {patch: 50, positions: 100, depth: 2, latents: 100, anchoring: &teaching {teaching_steps: 10000}}
      training: &drilled {drills: 0.3, init: null}
    itformer:
      encoder: {patch: 50, width: 128, depth: 2, anchoring: *teaching}
      training: *drilled
    hardened: {}
    ablation:
      arms: [paper, paper-taught, no-timelines, whole, chronos, chronos-taught, no-anchors, no-statistics, paper-longer]
      chronos: amazon/chronos-2
  # Notebook 15:
  #   needle_seconds ([3, 10]), tile_seconds (100): the shortest and longest needle, and the length of a tile.
  #   contexts, sizes: of the four arms; [] leaves them out.
  #   latents (72): in a window if they are fixed, and in a tile if they grow. `sweep` tries others a tile, at one length.
  #   start, changes: to flamingo-anchored, for the model that arms start from, and for the arms.
  #   scanner: how it differs from the segmenter. scans: its test lengths, each with its samples a cell.
  #   simulated: the options of a cohort for a second scanner, which is long enough not to repeat; null for none.
  length:
    scanner: {steps: 20000}
    scans: [[100, 150], [900, 150], [3600, 150], [7200, 150], [86400, 30]]
  # Notebook 16: without `needs_ecg`, a simulated signal stands in. The first of the `contexts` is also the tile, and the
  # first two get inserted needles. `scanner` and `flamingo` change those models, and `flamingo: null` trains none.
  natural: {needs_ecg: true, contexts: [10, 100, 900], scanner: {steps: 5000}}
  # Notebooks 18 to 20: samples like those of day-1, with the needles and tiles of `length`.
  #   tests, paper_tests: each length with its test samples a cell, hardened and under the paper's preset.
  #   blind: the samples that it learns from. folds: the splits of the people in notebook 20, of 0 to 5.
  #   scanner: changes to that of `length`. It also learns from its further `presets`, and may have a `namer`.
  #   reader: changes to `flamingo`. Of the scanner's `candidates`, the language model reads at most `events`.
  #     `width`, `depth` and `judge_steps` are of the judge.
  day:
    tests: [[100, 150], [900, 50], [7200, 50], [86400, 30]]
    paper_tests: [[100, 150], [7200, 50], [86400, 30]]
    folds: [0, 1, 2]
    scanner: {presets: [paper], namer: true}
    reader:
      encoder: {candidates: 48, events: 16, width: 64, depth: 3, judge_steps: 8000}
      training: {long_samples: 200, val_samples: 20, epochs: 4, checks: 8, batch: 16, checkpointing: false, init: null}
      scoring: {batch: 50, batch_seconds: 360000, new_tokens: 80}

laptop:
  extends: full
  dataset: selfback
  sizes: {train: 1500}
  rationales: template
  needs_gpu: false
  flamingo: &small
    encoder: {patch: 16, positions: 16, width: 32, depth: 2, heads: 2, head_width: 16, expansion: 2, head_start: true}
    backbone: builtin
    tuning: tuned
    precision: fp32
    training: &small_training
      {samples: 1500, long_samples: 10, val_samples: 10, epochs: 1, checks: 8, batch: 16, batch_seconds: 14400,
       optimizer: muon, learning_rate: 8.0e-3, weight_decay: 0.03, warmup: 0.01, schedule: plateau, clip: 1.0,
       checkpointing: false}
    scoring: {long_samples: 30, batch: 75, batch_seconds: 28800, new_tokens: 100}
  oracle:
    <<: *small
    # It answers from the timeline, so its encoder is the smallest that is still a Flamingo.
    encoder: {patch: 256, positions: 8, width: 8, depth: 1, heads: 1, head_width: 8, latents: 2, expansion: 1}
    training: {<<: *small_training, long_samples: 450, batch_seconds: 115200}
    scoring: {long_samples: 150, batch: 75, batch_seconds: 360000, new_tokens: 100}
  itformer:
    <<: *small
    encoder: {width: 32, depth: 1, heads: 2, fusion_width: 32, fusion_heads: 2, dropout: 0}
    longest: 900
  classification:
    sizes: {train: 8000, val: 400, test: 3000}
    stitched_sizes: {train: 360, val: 36, test: 180}
    flamingo: &small_classifier
      training: {epochs: 3, checks: 2, patience: 4, batch: 32, learning_rate: 4.0e-3}
    itformer: *small_classifier
  segmenter: {steps: 4500}
  sweep: {latents: [1, 8, 64], seconds: 10}
  anchored:
    flamingo:
      encoder: {width: 48, depth: 1, heads: 4, head_width: 24, expansion: 1, anchoring: {teaching_steps: 3000}}
      terse: true
      training: {samples: 500, long_samples: 300, epochs: 3, checks: 3, patience: 9, batch: 24, batch_seconds: 172800}
      scoring: &every_sample {long_samples: 150, batch_seconds: 180000}
    itformer:
      encoder: {width: 48, depth: 1, heads: 4, fusion_width: 96, fusion_depth: 1, fusion_heads: 4,
                instruct_tokens: 50, anchoring: {teaching_steps: 1300}}
      terse: true
      training: {samples: 300, long_samples: 400, epochs: 2, checks: 4, patience: 9, batch: 16, batch_seconds: 172800}
      scoring: *every_sample
    hardened:
      encoder: {anchoring: {teaching_steps: 500, teaching_rate: 3.0e-3}}
      training: {samples: 600, epochs: 2, learning_rate: 5.0e-3}
    ablation:
      chronos: amazon/chronos-bolt-tiny
      changes:
        encoder: {anchoring: {teaching_steps: 1900, tilt: 0}}
        training: {samples: 600, val_samples: 30, epochs: 2, checks: 3, patience: 99, batch: 16}
      budgets:
        paper-taught: {encoder: {anchoring: {teaching_steps: 240}}}
        no-timelines: {training: {epochs: 3}}
        chronos: {training: {epochs: 3}}
        paper-longer: {training: {samples: 1400, epochs: 5}}
  length:
    contexts: [100, 900]
    sizes: {train: 2000, val: 100, test: 300}
    start:
      encoder: {anchoring: {teaching_steps: 1600}}
      training: {samples: 2500, long_samples: 2500, epochs: 2, checks: 1, batch: 16}
    changes:
      encoder: {anchoring: {teaching_steps: 1500, teaching_rate: 4.0e-3}}
      training: {samples: 2000, long_samples: 2000, val_samples: 100, epochs: 10, checks: 2, patience: 4, batch: 32,
                 learning_rate: 4.0e-3, schedule: halving}
      scoring: {long_samples: 300}
    scanner: {steps: 1200}
    scans: [[100, 150], [900, 30], [7200, 30]]
    simulated: {participants: 12, hours: 24}
  natural:
    scanner: {steps: 900}
    flamingo:
      encoder: {latents: 25, anchoring: {teaching_steps: 600}}
      training: {samples: 600, long_samples: 30, epochs: 2, checks: 1, batch: 16, drills: 0}
  day:
    paper_tests: [[100, 150], [7200, 50], [86400, 10]]
    scanner: {steps: 3600}
    reader:
      encoder: {judge_steps: 3000}
      training: {samples: 800, long_samples: 100, val_samples: 10, epochs: 5, batch: 20}
      scoring: {long_samples: 150}

quick:
  extends: laptop
  dataset: simulated
  contexts: [2.56, 10, 100]
  sizes: {train: 1000, test: 50}
  insertion: {contexts: [2, 3], naming_contexts: [10], train: 1000, test: 500}
  segment: [paper]
  segmenter: {steps: 200}
  audit_samples: 200
  flamingo: {training: {samples: 250}}
  itformer: {training: {samples: 250}}
  oracle: {training: {samples: 750}}
  classification:
    contexts: [2.56, 10, 60]
    sizes: {train: 1000, val: 200, test: 1000}
    flamingo: {training: {epochs: 2}}
    itformer: {training: {epochs: 2}}
  sweep: {latents: []}
  cost: {contexts: [2.56, 10, 100, 300], training_longest: 300}
  anchored:
    models: [flamingo]
    flamingo:
      encoder: {anchoring: {teaching_steps: 400}}
      training: {samples: 300, epochs: 1, batch: 16}
    hardened: null
    ablation: {arms: [], budgets: null}
  length:
    contexts: []
    scanner: {steps: 120}
    scans: [[100, 20], [900, 10]]
    simulated: null
  natural:
    needs_ecg: false
    contexts: [10]
    sizes: {train: 150, val: 10, test: 50}
    scanner: {steps: 60}
    flamingo: null
  day:
    tests: [[100, 20], [900, 8]]
    paper_tests: []
    folds: [0]
    blind: {train: 100, val: 10}
    scanner: {steps: 120, presets: [], namer: false}
    reader: {encoder: {judge_steps: 200}, training: {samples: 150, long_samples: 8, val_samples: 2, epochs: 5, checks: 2, batch: 16}}

smoke:
  extends: quick
  dataset_options: {participants: 12, hours: 0.5}
  contexts: [2.56, 10]
  sizes: {train: 10, val: 2, test: 4}
  insertion: {contexts: [2], train: 100, test: 40}
  segment: [paper, hardened]
  segmenter: {frames: 64, width: 8, steps: 10, batch: 4}
  audit_samples: 10
  flamingo: &smoke
    training: {checks: 2}
    scoring: {new_tokens: 24}
  itformer: *smoke
  oracle: *smoke
  classification:
    contexts: [2.56, 10]
    sizes: {train: 40, val: 10, test: 20}
    stitched_sizes: {train: 20, val: 10, test: 10}
  sweep: {latents: [2], seconds: 2.56}
  cost: {contexts: [2.56, 10, 30], training_longest: 30}
  anchored:
    models: [flamingo, itformer]
    flamingo: &smoke_anchored
      encoder: {anchoring: {frames: 32, teaching_steps: 4}}
      training: {samples: 4, epochs: 1, checks: 1}
      scoring: {new_tokens: 12}
    itformer: *smoke_anchored
    ablation: {seconds: 10, test: 4, changes: {encoder: {anchoring: {teaching_steps: 4}}, training: {epochs: 1}}}
  length:
    needle_seconds: [0.3, 1]
    tile_seconds: 10
    contexts: [20]
    sizes: {train: 8, val: 2, test: 4}
    latents: 8
    sweep: {seconds: 20, latents: []}
    changes: &smoke_length {encoder: {anchoring: {teaching_steps: 4}}, training: {samples: 8, epochs: 1}}
    start: *smoke_length
    scanner: {steps: 10}
    scans: [[10, 3], [35, 2]]
  natural: {sizes: {train: 6, val: 2, test: 4}, scanner: {steps: 10}}
  day:
    tests: [[10, 4], [35, 2]]
    paper_tests: [[10, 2]]
    blind: {train: 10, val: 2}
    scanner: {steps: 10, presets: [paper], namer: true}
    reader: {encoder: {judge_steps: 4}, training: {samples: 2, long_samples: 2, epochs: 1}, scoring: {new_tokens: 12}}
