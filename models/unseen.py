"""Architectures that no kernel is tuned on. Measure them, but never profile them."""

TORCHVISION = ("resnet34", "regnet_y_800mf", "mnasnet1_0", "efficientnet_v2_s", "densenet169")
TIMM = ("cspdarknet53", "hrnet_w18_small", "rexnet_100", "legacy_xception", "mobilevit_xs")
SEGMENTERS = ("lraspp_mobilenet_v3_large", "fcn_resnet50")
UNSEEN = (*TORCHVISION, *TIMM, *SEGMENTERS)
