"""`finetune`: from a pretrained model and labelled data to a model for a task."""
