"""Flow tables of other tools: Argus, nfdump, and Zeek's rows under other names.

Start at `open_flow_table` in `opening`. `parts` joins the pieces that flow meters write.
"""
