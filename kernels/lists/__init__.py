"""Tensor lists: TensorFlow's TensorArray, in which Keras's recurrent layers collect their results.

In the file a list is a scalar of type variant. Here it is an ordinary array of its stacked items,
so that it lies in the arena, and generated code needs nothing new to read and write it.
"""
