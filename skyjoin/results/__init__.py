"""All that follows a join or a query: filter, aggregate, columns, order, limit and print.

An operation describes its result as an `output.Output`, and its stages hand batches to `stages.finish`.
"""
