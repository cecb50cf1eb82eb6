"""A recipe's report, built only from its result files.

Each topic module has a `build_blocks(results)` function. It returns or yields the topic's blocks (Markdown text,
`Table`s and `LinePlot`s), or none if the results lack that topic. `document` renders each block in all its formats.
"""
