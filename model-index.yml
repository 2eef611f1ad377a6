# Written by results/publish.py. Scores are fractions, on the terms in docs/results.md.
Collections:
- Name: MS-YOLO+
  README: docs/models.md
- Name: MS-YOLOv11
  README: docs/models.md
- Name: HWANet
  README: docs/models.md
- Name: Baselines
  README: docs/baselines.md
Models:
- Name: msyolo-plus-n_hit-uav
  In Collection: MS-YOLO+
  Config: configs/msyolo/msyolo-plus-n_hit-uav.py
  README: projects/msyolo/weights/README.md
- Name: msyolo11-n_ssdd
  In Collection: MS-YOLOv11
  Config: configs/msyolo/msyolo11-n_ssdd.py
  README: projects/msyolo/weights/README.md
- Name: yolo11-n-obb_hit_uav_640px_30e
  In Collection: Baselines
  Config: configs/baselines/yolo11-n-obb_dior-r.py
  Metadata:
    Training Data: hit_uav
    Epochs: 30
    Batch Size: 16
    Pretraining: none
    Parameters: 2654308
    FLOPs: 6618483200
  Results:
  - Task: Object Detection
    Dataset: hit_uav
    Metrics:
      mAP50: 0.729
      mAP75: 0.28
      mAP50_95: 0.346
- Name: msyolo-plus-n_hit_uav_640px_30e
  In Collection: MS-YOLO+
  Config: configs/msyolo/msyolo-plus-n_dior-r.py
  Metadata:
    Training Data: hit_uav
    Epochs: 30
    Batch Size: 16
    Pretraining: mobilenetv3_large_100.ra_in1k
    Parameters: 2330364
    FLOPs: 8271164416
  Results:
  - Task: Object Detection
    Dataset: hit_uav
    Metrics:
      mAP50: 0.772
      mAP75: 0.322
      mAP50_95: 0.378
- Name: yolov8-n_nwpu_vhr10_416px_40e
  In Collection: Baselines
  Config: configs/baselines/yolov8-n_nwpu.py
  Metadata:
    Training Data: nwpu_vhr10
    Epochs: 40
    Batch Size: 16
    Pretraining: none
    Parameters: 3007598
    FLOPs: 3418591488
  Results:
  - Task: Object Detection
    Dataset: nwpu_vhr10
    Metrics:
      mAP50: 0.902
      mAP75: 0.595
      mAP50_95: 0.552
- Name: yolov8-n-lem_nwpu_vhr10_416px_40e
  In Collection: Baselines
  Config: configs/ablations/yolov8-n-lem_nwpu.py
  Metadata:
    Training Data: nwpu_vhr10
    Epochs: 40
    Batch Size: 16
    Pretraining: none
    Parameters: 2675822
    FLOPs: 3222345984
  Results:
  - Task: Object Detection
    Dataset: nwpu_vhr10
    Metrics:
      mAP50: 0.906
      mAP75: 0.587
      mAP50_95: 0.562
- Name: yolov8-n-siim_nwpu_vhr10_416px_40e
  In Collection: Baselines
  Config: configs/ablations/yolov8-n-siim_nwpu.py
  Metadata:
    Training Data: nwpu_vhr10
    Epochs: 40
    Batch Size: 16
    Pretraining: none
    Parameters: 3087304
    FLOPs: 3585633792
  Results:
  - Task: Object Detection
    Dataset: nwpu_vhr10
    Metrics:
      mAP50: 0.899
      mAP75: 0.58
      mAP50_95: 0.545
- Name: hwanet-n_nwpu_vhr10_416px_40e
  In Collection: HWANet
  Config: configs/hwanet/hwanet-n_nwpu.py
  Metadata:
    Training Data: nwpu_vhr10
    Epochs: 40
    Batch Size: 16
    Pretraining: none
    Parameters: 2755528
    FLOPs: 3391724544
  Results:
  - Task: Object Detection
    Dataset: nwpu_vhr10
    Metrics:
      mAP50: 0.899
      mAP75: 0.586
      mAP50_95: 0.546
- Name: yolo11-n-obb_ssdd_416px_30e
  In Collection: Baselines
  Config: configs/baselines/yolo11-n-obb_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 30
    Batch Size: 16
    Pretraining: none
    Parameters: 2653918
    FLOPs: 2780409632
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.921
      mAP75: 0.397
      mAP50_95: 0.464
- Name: yolo11-n-obb-wtconv_ssdd_416px_30e
  In Collection: Baselines
  Config: configs/ablations/yolo11-n-obb-wtconv_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 30
    Batch Size: 16
    Pretraining: none
    Parameters: 2586718
    FLOPs: 2737231904
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.924
      mAP75: 0.382
      mAP50_95: 0.453
- Name: yolo11-n-obb-mix_ssdd_416px_30e
  In Collection: Baselines
  Config: configs/ablations/yolo11-n-obb-mix_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 30
    Batch Size: 16
    Pretraining: none
    Parameters: 2934396
    FLOPs: 3267104800
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.925
      mAP75: 0.375
      mAP50_95: 0.461
- Name: msyolo11-n_ssdd_416px_30e
  In Collection: MS-YOLOv11
  Config: configs/msyolo/msyolo11-n_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 30
    Batch Size: 16
    Pretraining: none
    Parameters: 2867196
    FLOPs: 3223927072
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.915
      mAP75: 0.398
      mAP50_95: 0.459
- Name: msyolo-plus-n_ssdd_416px_16e_crop192
  In Collection: MS-YOLO+
  Config: configs/msyolo/msyolo-plus-n_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 16
    Batch Size: 16
    Pretraining: mobilenetv3_large_100.ra_in1k
    Crop: 192
    Parameters: 2329782
    FLOPs: 3493619728
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.92
      mAP75: 0.485
      mAP50_95: 0.484
- Name: msyolo-plus-n-scratch_ssdd_416px_16e_crop192
  In Collection: MS-YOLO+
  Config: configs/msyolo/msyolo-plus-n_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 16
    Batch Size: 16
    Pretraining: none
    Crop: 192
    Parameters: 2329782
    FLOPs: 3493619728
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.876
      mAP75: 0.427
      mAP50_95: 0.452
- Name: yolov8-n-obb_ssdd_416px_30e
  In Collection: Baselines
  Config: configs/baselines/yolov8-n-obb_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 30
    Batch Size: 16
    Pretraining: none
    Parameters: 3077414
    FLOPs: 3518190624
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.913
      mAP75: 0.356
      mAP50_95: 0.457
- Name: hwanet-n-obb_ssdd_416px_30e
  In Collection: HWANet
  Config: configs/hwanet/hwanet-n-obb_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 30
    Batch Size: 16
    Pretraining: none
    Parameters: 2825344
    FLOPs: 3491648160
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.923
      mAP75: 0.438
      mAP50_95: 0.482
- Name: msyolo-plus-n_ssdd_416px_30e
  In Collection: MS-YOLO+
  Config: configs/msyolo/msyolo-plus-n_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 30
    Batch Size: 16
    Pretraining: mobilenetv3_large_100.ra_in1k
    Parameters: 2329782
    FLOPs: 3493619728
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.953
      mAP75: 0.592
      mAP50_95: 0.553
- Name: faster-rcnn-o-r50_ssdd_416px_4e
  In Collection: Baselines
  Config: configs/baselines/faster-rcnn-o-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 4
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 41349206
    FLOPs: 120514028544
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.761
      mAP75: 0.12
      mAP50_95: 0.289
- Name: sasm-r50_ssdd_416px_1e
  In Collection: Baselines
  Config: configs/baselines/sasm-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 1
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 36828773
    FLOPs: 72538926080
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.36
      mAP75: 0.003
      mAP50_95: 0.071
- Name: roi-transformer-r50_ssdd_416px_4e
  In Collection: Baselines
  Config: configs/baselines/roi-transformer-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 4
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 55252061
    FLOPs: 176117228544
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.856
      mAP75: 0.33
      mAP50_95: 0.411
- Name: gliding-vertex-r50_ssdd_416px_1e
  In Collection: Baselines
  Config: configs/baselines/gliding-vertex-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 1
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 41353306
    FLOPs: 120530412544
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.257
      mAP75: 0
      mAP50_95: 0.046
- Name: kld-r50_ssdd_416px_1e
  In Collection: Baselines
  Config: configs/baselines/kld-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 1
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 36350582
    FLOPs: 69106493440
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.367
      mAP75: 0.014
      mAP50_95: 0.088
- Name: fcosr-r50_ssdd_416px_1e
  In Collection: Baselines
  Config: configs/baselines/fcosr-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 1
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 32113227
    FLOPs: 67902515200
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.344
      mAP75: 0.015
      mAP50_95: 0.087
- Name: oriented-reppoints-r50_ssdd_416px_4e
  In Collection: Baselines
  Config: configs/baselines/oriented-reppoints-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 4
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 36828775
    FLOPs: 72538926080
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.711
      mAP75: 0.057
      mAP50_95: 0.224
- Name: dcfl-r50_ssdd_416px_1e
  In Collection: Baselines
  Config: configs/baselines/dcfl-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 1
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 36301153
    FLOPs: 68756773888
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.504
      mAP75: 0.026
      mAP50_95: 0.149
- Name: retinanet-o-r50_ssdd_416px_1e
  In Collection: Baselines
  Config: configs/baselines/retinanet-o-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 1
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 36350582
    FLOPs: 69106493440
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.323
      mAP75: 0.011
      mAP50_95: 0.067
- Name: oriented-rcnn-r50_ssdd_416px_1e
  In Collection: Baselines
  Config: configs/baselines/oriented-rcnn-r50_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 1
    Batch Size: 2
    Pretraining: resnet50.tv_in1k
    Parameters: 41350748
    FLOPs: 120558308352
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.211
      mAP75: 0.001
      mAP50_95: 0.042
- Name: lsknet-s_ssdd_416px_1e
  In Collection: Baselines
  Config: configs/baselines/lsknet-s_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 1
    Batch Size: 2
    Pretraining: none
    Parameters: 30962712
    FLOPs: 108157139728
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.441
      mAP75: 0.01
      mAP50_95: 0.108
- Name: rtmdet-r-tiny_ssdd_416px_4e
  In Collection: Baselines
  Config: configs/baselines/rtmdet-r-tiny_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 4
    Batch Size: 8
    Pretraining: none
    Parameters: 4873470
    FLOPs: 6737570128
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.539
      mAP75: 0.057
      mAP50_95: 0.167
- Name: msyolo11-n-rtmdet-r_ssdd_416px_30e
  In Collection: MS-YOLOv11
  Config: configs/hybrids/msyolo11-n-rtmdet-r_dior-r.py
  Metadata:
    Training Data: ssdd
    Epochs: 30
    Batch Size: 8
    Pretraining: none
    Parameters: 3089640
    FLOPs: 5285148568
  Results:
  - Task: Object Detection
    Dataset: ssdd
    Metrics:
      mAP50: 0.837
      mAP75: 0.29
      mAP50_95: 0.39
