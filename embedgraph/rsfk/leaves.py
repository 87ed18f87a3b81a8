"""How every back end describes the nodes and leaves of a tree.

A tree puts the base points in an order in which each node is a run, and the queries likewise. A
node is a row of five numbers: where its run of points starts and stops, where its run of queries
does, and its depth.
"""

START, STOP, QUERY_START, QUERY_STOP, DEPTH = range(5)
