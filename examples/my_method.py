import numpy as np
from sklearn.decomposition import TruncatedSVD

from tissuebench.methods import method


@method(output="embedding")
def embed(adata, *, seed, components=30):
    return TruncatedSVD(components, random_state=seed).fit_transform(np.log1p(adata.X))
