"""The translation pipeline: `segment_lines`, `search_candidates` and `assemble_line`, run by `Translator`."""
