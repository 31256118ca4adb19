"""Benchmarks. Run one from the root of the checkout: ``python -m bench.accuracy --help``.

Entry points, each of which prints Markdown:

    accuracy   answers against the SQL join, and KL against other learners
    agreement  answers within one table against its own GROUP BY
    fusion     fused and synthetic rows, beside a forest and a hot deck
    paper      the experiments of the paper that lrbn implements
    speed      learning time and memory, beside other learners
    scoring    the cost of asking
    scale      learning from up to 100 million rows
    soak       many clients asking while the model is learned again

Environment: LRBN_DATA is the directory of the data sets, and RSCRIPT an Rscript that has bnlearn.
Samples and the peers' accuracy are kept in build/bench, which is safe to delete.
"""
