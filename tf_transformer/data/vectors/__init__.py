"""Pretrained word vectors: GloVe and word2vec."""
