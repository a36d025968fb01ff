"""What classifiers, feature networks and the segmenter share: backbones, optimisers and inference."""
