"""mmd3: does a model understand other English varieties as well as it understands US English?"""
