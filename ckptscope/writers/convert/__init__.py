"""`convert`: the same model in a form that another Keras, or a server, takes."""
