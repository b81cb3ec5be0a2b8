"""What the step does differently when a bank measures several abilities.

Along its own direction, an item is an item of one ability. So the models, the searches and the
quadrature are those of one ability, and this package only moves between a direction and the whole.
"""
