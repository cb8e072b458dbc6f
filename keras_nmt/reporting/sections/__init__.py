"""The report's sections. Each module has `generate_blocks(context, localizer)` and a catalog in ../phrases."""
