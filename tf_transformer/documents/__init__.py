"""Whole documents, with a file for each format: document → segments → document.

A format is one function, `(text, job) -> text`. It hands each segment of prose to `job.translate`
and splices the answer into the source, so that all else stays as it was written. `files.py` calls
it twice: first to collect the segments, which are translated in batches, and then to write.
"""

__all__: list[str] = []
