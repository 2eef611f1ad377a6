"""SSDD with rotated boxes: 1,160 SAR images and 2,587 ships (Zhang et al. 2021, Official-SSDD; Apache-2.0).

    JPEGImages/000001.jpg
    Annotations/000001.xml         <object><rotated_bndbox> with the corners <x1>, <y1>, ..., <y4> in pixels
    ImageSets/Main/train.txt       928 images
    ImageSets/Main/test.txt        232 images, ten of them byte-identical to training images

The official download holds this under `RBox_SSDD/voc_style/`; any of those levels may be given. `voc` reads the XML.
The centre, size and angle stored beside the corners are not read.
"""

LEVELS = ("official-ssdd-open", "rbox_ssdd", "voc_style")
