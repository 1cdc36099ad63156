"""Plain networks and losses: tensors in, tensors out.

Shape legend
    B  question-answer pairs      I  distinct images        N  most regions in an image
    R  regions of all I images    T  most words in a text   P  words of all B texts
    H  hidden width               E  word-vector width      C  image-text embedding width
    V  vocabulary size            A  answer classes         F  region feature width
"""
