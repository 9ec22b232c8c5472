# Section 4.3.2: the shape, K and strategy are the pretrained model's, and newsdev2017 chooses the steps. Not run.
dev: [dev/newsdev2017-zhen-src.zh.sgm, dev/newsdev2017-zhen-ref.en.sgm]
exclude: [test/newstest2017-zhen-src.zh.sgm, test/newstest2017-zhen-ref.en.sgm]
batch-tokens: 1000000
replay: 0
