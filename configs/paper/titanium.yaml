# The second paper's comparison, and the same methods with micrographs held out.
data:
  class_path: texture_lightning.datamodules.Ti6Al4V
  init_args:
    root: data/ti6al4v
methods:
  grey: {descriptor: grey}
  recommended: {}
  signature_180:
    descriptor: signature
    <<: &lda {classifier: lda, protocol: leave_one_out}
  signature_60:
    <<: *lda
    descriptor:
      class_path: texture_lightning.descriptors.RandomizedSignature
      init_args: {hidden: [19]}
  glcm:
    <<: *lda
    descriptor:
      class_path: texture_lightning.descriptors.GLCM
      init_args: {statistics: [energy, entropy], distances: [1, 2], average: false}
  gabor: {descriptor: gabor, <<: *lda}
  tourist: {descriptor: tourist, <<: *lda}
  wavelet: {descriptor: wavelet, <<: *lda}
  signature_svm: {descriptor: signature, classifier: svm, protocol: halves}
