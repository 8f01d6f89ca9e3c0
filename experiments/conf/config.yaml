defaults:
  - _self_
  - override hydra/job_logging: disabled

seed: 0
workers: null # number of threads; null means one per core
scheduler: null # address of a Dask scheduler; null runs the trials locally
cache: null # directory of the result cache; null means the user's cache directory
reuse: true # false recomputes cached results
quick: false # true selects the second value of every ${size:full,quick}

hydra:
  run:
    dir: outputs/${name}/${now:%Y-%m-%d_%H-%M-%S_%f}
  sweep:
    dir: outputs/multirun/${now:%Y-%m-%d_%H-%M-%S_%f}
  help:
    template: |
      Run one experiment, and give a verdict on each claim that it covers.

        infodirected +exp=NAME [setting=value ...]

      $APP_CONFIG_GROUPS
      Every experiment takes seed, workers, trials and horizon. Try also:

        +exp=NAME --cfg job --resolve    list its settings
        +exp=NAME quick=true             run it at a small size
        +exp=NAME hydra.run.dir=DIR      choose where it writes
        +exp=NAME --multirun seed=0,1    sweep

      Set HYDRA_FULL_ERROR=1 to see the traceback of an error.
