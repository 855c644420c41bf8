from mrweb.folders import shipped

FOLDER = shipped("examples")
