"""From text as people write it to the plain sentences that a model knows, and back.

Begin with `pipeline.py`. Nothing here imports TensorFlow, so any engine can stand behind it.
"""
