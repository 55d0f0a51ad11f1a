"""The stand-in, which plays the recorded model's part when a trial asks what the recording lacks.

A *step* is one recorded reply of the model, and the *script* links each to the step before it.
`placing` finds the step that a request has come to, `progress` tells what became of the steps that
a trial has had, and `model` chooses the reply.
"""
